"""`make docs` rewrites the generated parts of the manual."""

from tests.docs import pages

for page in pages.GENERATED:
    page.write_text(pages.up_to_date(page), "utf-8", newline="\n")
