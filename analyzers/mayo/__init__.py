"""The Mayo endoscopic subscore of a colonoscopy."""
