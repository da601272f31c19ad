"""SQL as people keep it, made into SQL that a database would get: placeholders, directives and notebook cells."""
