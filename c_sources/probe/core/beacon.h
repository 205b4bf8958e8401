/* Speaks to leakcov's wrapper without a file, for when the scratch folder cannot be trusted.
 *
 *   LEAKCOV_BEACON  the name of the wrapper's abstract socket
 */
#ifndef LEAKCOV_BEACON_H
#define LEAKCOV_BEACON_H

/* Sends the word, the process's id and its program, separated by spaces. */
void beacon_send(const char *word);

#endif
