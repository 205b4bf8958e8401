/* Speaks to leakcov's wrapper without a file, for when the scratch folder cannot be trusted.
 *
 *   LEAKCOV_BEACON  the name of the wrapper's abstract socket
 */
#pragma once

/* Sends the word, the process's id and its program, separated by spaces. */
void beacon_send(const char *word);
