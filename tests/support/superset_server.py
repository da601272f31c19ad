"""Sets up a Superset and serves it, in one process since it is slow to load. Superset's own Python runs this."""

import sys

from flask_migrate import upgrade
from superset.app import create_app

app = create_app()
with app.app_context():
    upgrade()
    app.appbuilder.add_permissions(update_perms=True)
    security = app.appbuilder.sm
    security.sync_role_definitions()
    security.add_user("ada", "Ada", "Byron", "ada@example.com", security.find_role("Admin"), "secret")
app.run("127.0.0.1", int(sys.argv[1]))
