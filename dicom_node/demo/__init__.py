"""The whole job on one machine: a modality, the node, a PACS and an EHR."""
