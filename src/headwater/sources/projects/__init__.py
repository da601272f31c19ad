"""Dataform and SQLMesh projects. Each model is compiled to plain SQL, which the analyser then reads."""
