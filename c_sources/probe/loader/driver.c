/* An empty library to link the stand-in against. It bears the name under which the real driver is loaded. */
typedef int nothing;
