"""`why`: which versions of which assets went into a number, what was odd about them, and which is the origin."""
