# For `make demo`: a time budget, so that it ends within ten minutes on any machine.
minutes: 5
