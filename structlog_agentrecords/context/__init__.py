"""Which agent, conversation and episode the running code belongs to."""
