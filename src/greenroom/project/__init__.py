"""The project's folder: greenroom.yaml and discovery."""
