"""How clean the bowel is in a capsule recording."""
