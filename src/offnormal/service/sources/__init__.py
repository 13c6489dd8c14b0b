"""The protocols by which samples come: MQTT, Sparkplug B and OPC UA."""
