//! Resolves a quoted path as a table name: `FROM 'sales/*.csv'`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use datafusion::catalog::{
    CatalogProviderList, DynamicFileCatalog, TableProvider, UrlTableFactory,
};
use datafusion::common::Result;
use datafusion::execution::SessionState;
use datafusion::execution::session_state::SessionStateBuilder;
use datafusion::prelude::SessionContext;

use super::files::file_type::FileType;
use super::files::list_files;
use super::formats::get_path_reader;
use super::reader::ReaderArguments;
use super::tables::table_cache::TableCache;

/// Creates a session in which a quoted path, directory or glob is a table name.
///
/// It is like DataFusion's `enable_url_table`, but reads text and workbooks as `read_csv` and
/// `read_xlsx` do. SQL can then open any file that the process may read.
pub fn enable_path_tables(state: SessionStateBuilder) -> SessionContext {
    let context = SessionContext::new_with_state(state.build());
    PathTables::install(&context);
    context
}

/// The catalog list that resolves paths in one session, and the inner catalogs and table caches
/// from which `override_reader_state` rebuilds the list.
#[cfg_attr(not(feature = "session"), expect(dead_code))]
pub struct PathTables {
    installed_catalogs: Arc<dyn CatalogProviderList>,
    /// The catalogs of the named tables, which `installed_catalogs` wraps.
    inner_catalogs: Arc<dyn CatalogProviderList>,
    caches: TableCaches,
}

impl PathTables {
    /// Installs a catalog list in `context` that resolves paths with the current session state.
    pub fn install(context: &SessionContext) -> Self {
        let session = context.state_weak_ref();
        let caches = TableCaches::default();
        let factory = PathTableFactory {
            get_session_state: Box::new(move || Some(session.upgrade()?.read().clone())),
            caches: caches.clone(),
        };
        let inner_catalogs = context.state_ref().read().catalog_list().clone();
        let installed_catalogs = factory.wrap_catalogs(inner_catalogs.clone());
        context.register_catalog_list(installed_catalogs.clone());
        Self { installed_catalogs, inner_catalogs, caches }
    }

    /// Configures `state`, a copy of the session's state, to open paths with the result of
    /// `get_session_state`. DataFusion's catalog lookup has no session state parameter.
    ///
    /// Does nothing if the application has replaced the catalog list since `install`.
    #[cfg(feature = "session")]
    pub fn override_reader_state(
        &self,
        state: &mut SessionState,
        get_session_state: impl Fn() -> Option<SessionState> + Send + Sync + 'static,
    ) {
        if Arc::ptr_eq(state.catalog_list(), &self.installed_catalogs) {
            let factory = PathTableFactory {
                get_session_state: Box::new(get_session_state),
                caches: self.caches.clone(),
            };
            state.register_catalog_list(factory.wrap_catalogs(self.inner_catalogs.clone()));
        }
    }
}

type TableCaches = Arc<Mutex<HashMap<FileType, TableCache>>>;

struct PathTableFactory {
    /// Returns `None` after the session is dropped.
    get_session_state: Box<dyn Fn() -> Option<SessionState> + Send + Sync>,
    caches: TableCaches,
}

impl std::fmt::Debug for PathTableFactory {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("PathTableFactory")
    }
}

#[async_trait]
impl UrlTableFactory for PathTableFactory {
    async fn try_new(&self, path: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        // A plain identifier is never a path. Otherwise a directory `sales` would make `CREATE
        // TABLE sales` fail.
        let is_path = path.contains(['.', '/', '\\', '*']);
        let Some(session) = is_path.then(&self.get_session_state).flatten() else {
            return Ok(None);
        };
        let files = list_files(path, &session)?;
        let cache = self.get_cache(FileType::from_files(&files)?);
        let arguments = ReaderArguments { path: path.to_owned(), options: Vec::new() };
        cache.create_table(arguments, files, &session).map(Some)
    }
}

impl PathTableFactory {
    fn wrap_catalogs(self, catalogs: Arc<dyn CatalogProviderList>) -> Arc<dyn CatalogProviderList> {
        Arc::new(DynamicFileCatalog::new(catalogs, Arc::new(self)))
    }

    fn get_cache(&self, format: FileType) -> TableCache {
        let mut caches = self.caches.lock().unwrap_or_else(PoisonError::into_inner);
        caches.entry(format).or_insert_with(|| TableCache::new(get_path_reader(format))).clone()
    }
}
