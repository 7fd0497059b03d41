"""The parts of `stream.py`: a sample of the rows, and what is learnt between its fits."""
