"""An ecology after Polyworld (Yaeger 1994), its passive twin, and lesions of its brains."""
