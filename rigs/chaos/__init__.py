"""The live service while everything around it fails."""
