# For `make demo`: a time budget, so that it ends within ten minutes on any machine.
minutes: 6.5
# The scenes have buildings and colours enough of their own.
structures: 0
colour: 0.5
on_target: 0.65
