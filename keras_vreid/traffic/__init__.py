"""Links tracks into vehicles, and counts their journeys."""
