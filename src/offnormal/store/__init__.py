"""What outlasts a process: the model file, and the state folder with each asset's rows and events."""
