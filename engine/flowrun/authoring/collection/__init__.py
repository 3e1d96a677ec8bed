"""Collections: other people's workflows, installed by `flowrun add`."""
