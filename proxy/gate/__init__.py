"""What agents and the person do at the gate: propose, approve, reject and edit."""
