"""Durable work: the scheduler, DBOS, the heartbeat and the analysis process."""
