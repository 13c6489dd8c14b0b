"""Name: which taught fault is it, or which kind of sensor failure? Each answer may be that it cannot tell."""
