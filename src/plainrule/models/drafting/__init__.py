"""The parts that every learned rule file shares."""
