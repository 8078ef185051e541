//! Creates and replaces tables. A table stays registered until its replacement is complete.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::{Result, TableReference, plan_err};
use datafusion::prelude::SessionContext;

/// Serializes the changes to a session's catalog, each of which is a lookup followed by an update.
pub type CatalogLock = tokio::sync::Mutex<()>;

/// The name and the conflict clauses of a `CREATE TABLE` or `CREATE EXTERNAL TABLE` statement.
pub struct TableCreation {
    pub name: TableReference,
    pub if_not_exists: bool,
    pub or_replace: bool,
}

impl TableCreation {
    /// Applies `IF NOT EXISTS` and `OR REPLACE`. Without either, an existing table is an error.
    pub fn should_create_table(&self, ctx: &SessionContext) -> Result<bool> {
        let exists = ctx.table_exist(self.name.clone())?;
        if exists && self.if_not_exists && self.or_replace {
            plan_err!("IF NOT EXISTS and OR REPLACE are mutually exclusive")
        } else if exists && !self.if_not_exists && !self.or_replace {
            plan_err!("Table '{}' already exists; use OR REPLACE or IF NOT EXISTS", self.name)
        } else {
            Ok(!exists || self.or_replace)
        }
    }

    /// Registers `table`. The conflict clauses are applied again, because a concurrent statement
    /// may have created a table of that name while `table` was computed.
    pub async fn register_table(
        self,
        ctx: &SessionContext,
        table: Arc<dyn TableProvider>,
        catalog_lock: &CatalogLock,
    ) -> Result<()> {
        let _catalog_guard = catalog_lock.lock().await;
        if self.should_create_table(ctx)? {
            ctx.deregister_table(self.name.clone())?;
            ctx.register_table(self.name, table)?;
        }
        Ok(())
    }
}
