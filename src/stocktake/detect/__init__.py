"""One module for each family of conditions. They return findings and write nothing."""
