"""SQLMesh: models are read from their files or from an exported state. No Python of the project is run."""
