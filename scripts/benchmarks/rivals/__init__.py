"""Our default beside what a practitioner would pick instead."""
