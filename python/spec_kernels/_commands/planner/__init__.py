"""What `spec-plan` needs from Python: measuring this machine, and plots."""
