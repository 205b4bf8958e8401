/* An empty library to link against. It bears the name of one that is found only when the program runs. */
typedef int nothing;
