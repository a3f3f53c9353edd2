"""Small helpers that know nothing of endoscopy."""
