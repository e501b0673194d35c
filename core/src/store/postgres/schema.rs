//! The store's tables. They have a schema of their own, and other users have no rights to them.

use super::connection::{Connection, Statement, column};
use super::session::{BEGIN_WRITE, LOCK_STORE};
use crate::store::backend::{FORMAT, NO_STORE, NOT_A_STORE, check_format};
use crate::{Result, bail, ensure};

/// Ids are bytes, so that they compare and sort alike under any encoding and collation.
const TABLES: &str = "
    CREATE TABLE puflab.store (format integer NOT NULL);
    CREATE TABLE puflab.chips (id bytea PRIMARY KEY, record bytea NOT NULL) WITH (fillfactor = 70);
    CREATE TABLE puflab.nonces (id bytea, nonce bytea, PRIMARY KEY (id, nonce));
    CREATE TABLE puflab.log (
        number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        time bigint NOT NULL, id bytea NOT NULL, event text NOT NULL, detail text NOT NULL
    );
    CREATE INDEX ON puflab.log (id, number);";
/// No row without the schema, and one null for an empty one.
const CONTENTS: &str = "
    SELECT relname::text FROM pg_namespace LEFT JOIN pg_class ON relnamespace = pg_namespace.oid
    WHERE nspname = 'puflab'";

/// Those whom the database's default privileges have let in, each name quoted for SQL.
const GRANTEES: &str = "
    SELECT DISTINCT grantee::regrole::text FROM pg_class, aclexplode(relacl)
    WHERE relnamespace = 'puflab'::regnamespace AND grantee NOT IN (0, relowner)";

enum Found {
    Nothing,
    /// An administrator has made the schema, for a user who may not.
    EmptySchema,
    Store,
}

fn look(connection: &mut Connection) -> Result<Found> {
    let rows = connection.run(&[Statement(CONTENTS, vec![])])?;
    let names = rows.iter().map(|row| column(row, 0)).collect::<Result<Vec<Option<&str>>>>()?;
    Ok(match names[..] {
        [] => Found::Nothing,
        [None] => Found::EmptySchema,
        _ if names.contains(&Some("store")) => Found::Store,
        _ => bail!(Store, "{NOT_A_STORE}, but has a schema named puflab"),
    })
}

/// Of several processes that get here at once, the first makes the store and the others find it.
fn create(connection: &mut Connection) -> Result<()> {
    connection.run(&[Statement(BEGIN_WRITE, vec![]), Statement(LOCK_STORE, vec![])])?;
    let schema = match look(connection)? {
        Found::Nothing => "CREATE SCHEMA puflab; REVOKE ALL ON SCHEMA puflab FROM PUBLIC;",
        Found::EmptySchema => "",
        Found::Store => return connection.script("COMMIT"),
    };
    connection.script(&format!("{schema} {TABLES}"))?;
    let mut others = String::from("PUBLIC");
    for row in connection.run(&[Statement(GRANTEES, vec![])])? {
        others.extend([", ", column(&row, 0)?]);
    }
    connection.script(&format!(
        "REVOKE ALL ON ALL TABLES IN SCHEMA puflab FROM {others};
         INSERT INTO puflab.store VALUES ({FORMAT}); COMMIT"
    ))
}

/// Checks that the database holds a store that this release can use.
pub fn check(connection: &mut Connection, may_create: bool) -> Result<()> {
    if !matches!(look(connection)?, Found::Store) {
        ensure!(may_create, Store, "{NO_STORE}");
        create(connection)?;
    }
    match &connection.run(&[Statement("SELECT format FROM puflab.store", vec![])])?[..] {
        [row] => check_format(column(row, 0)?),
        _ => bail!(Store, "{NOT_A_STORE}"),
    }
}
