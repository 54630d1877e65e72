"""The APIs of Cuckoo 2 and CAPEv2, as renderings of Blastcell's own model. docs/moving.md says what differs."""
