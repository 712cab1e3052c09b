# FLIR ADK (Boson core): 512 rows at 27.8 us each.
tau: 0.008
readout: 0.01423
delay: 0.0005
