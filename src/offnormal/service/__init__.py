"""HTTP, MQTT, OPC UA and the live page, around the runtime."""
