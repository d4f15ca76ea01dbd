"""Carry out what agents and the person do with changes: propose, approve, reject and edit."""
