"""Process and sensor fault diagnosis for plants and gas sensor arrays."""
