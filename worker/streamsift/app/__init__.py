"""The running worker: the Faust app, its health, metrics and status page."""
