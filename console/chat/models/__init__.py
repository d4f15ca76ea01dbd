"""Connect to the model services. Each SDK is imported only when its model is used."""
