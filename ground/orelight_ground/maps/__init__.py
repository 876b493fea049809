"""From a scan to a mineral map, as a page, a picture and a table."""
