//! Tables that only one statement can read, such as the data frames that Python passes with it.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList,
    SchemaProvider, TableProvider,
};
use datafusion::common::{Result, plan_datafusion_err};
use datafusion::execution::SessionState;

/// The tables of one statement, by name.
pub type StatementTables = HashMap<String, Arc<dyn TableProvider>>;

/// Adds `tables` to the default schema of `state`. The session's catalogs are shared with
/// concurrent queries, so `state` gets its own catalog list and default catalog.
pub fn add_tables(state: &mut SessionState, tables: StatementTables) -> Result<()> {
    if tables.is_empty() {
        return Ok(());
    }
    let catalog_name = state.config_options().catalog.default_catalog.clone();
    let schema_name = &state.config_options().catalog.default_schema;
    let create_error = || plan_datafusion_err!("there is no schema {catalog_name}.{schema_name}");
    let session_catalogs = state.catalog_list();
    let session_catalog = session_catalogs.catalog(&catalog_name).ok_or_else(create_error)?;
    let session_schema = session_catalog.schema(schema_name).ok_or_else(create_error)?;

    let catalog = MemoryCatalogProvider::new();
    for name in session_catalog.schema_names() {
        if let Some(schema) = session_catalog.schema(&name) {
            catalog.register_schema(&name, schema)?;
        }
    }
    catalog.register_schema(schema_name, Arc::new(OverlaySchema { tables, session_schema }))?;

    let catalogs = MemoryCatalogProviderList::new();
    for name in session_catalogs.catalog_names() {
        if let Some(catalog) = session_catalogs.catalog(&name) {
            catalogs.register_catalog(name, catalog);
        }
    }
    catalogs.register_catalog(catalog_name, Arc::new(catalog));
    state.register_catalog_list(Arc::new(catalogs));
    Ok(())
}

/// A read-only schema in which `tables` hide the tables of `session_schema`.
#[derive(Debug)]
struct OverlaySchema {
    tables: StatementTables,
    session_schema: Arc<dyn SchemaProvider>,
}

#[async_trait]
impl SchemaProvider for OverlaySchema {
    fn table_names(&self) -> Vec<String> {
        let mut names = self.session_schema.table_names();
        names.retain(|name| !self.tables.contains_key(name));
        names.extend(self.tables.keys().cloned());
        names
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        match self.tables.get(name) {
            Some(table) => Ok(Some(table.clone())),
            None => self.session_schema.table(name).await,
        }
    }

    fn table_exist(&self, name: &str) -> bool {
        self.tables.contains_key(name) || self.session_schema.table_exist(name)
    }
}
