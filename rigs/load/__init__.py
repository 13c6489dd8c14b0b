"""The live service under the load of many assets."""
