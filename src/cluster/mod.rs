//! One job on many threads and processes, on timely dataflow. The results are those of one [`Engine`](crate::Engine).
//!
//! Start at [`Workers`].

mod host;
mod summary;

use std::{marker::PhantomData, sync::Arc, time::Duration};

use cep_cluster::workers::{self, Layout, Outbox};
pub use cep_cluster::workers::{ClusterError, HostError, JobInput, Next};
use serde::{Serialize, de::DeserializeOwned};

use self::host::Decoding;
pub use self::{host::JobHost, summary::Summary};
use crate::{EngineBuilder, Output, engine::sharing::SharedJob};

/// The workers of a job, and how to run it on them.
///
/// ```
/// use portent::{Engine, Output, Rules, cluster::Workers, io::ReadOptions};
///
/// let rules = Rules::parse("pattern Paid { match Order then Pay  by user }")?;
/// let log = "time,type,user\n1,Order,ada\n2,Order,bob\n3,Pay,bob\n4,Pay,ada\n";
/// let mut input = ReadOptions::new().open_bytes("log.csv", log)?;
///
/// let user = |output: Output<'_>| match output {
///     Output::Match(found) => Some(found.get("user").to_string()),
///     _ => None,
/// };
/// let mut users = Vec::new();
/// let summary = Workers::new(4).run(&Engine::builder(&rules), &mut input, user, |found| {
///     users.extend(found);
///     Ok(())
/// })?;
/// assert_eq!(users, ["bob", "ada"]);
/// assert_eq!(summary.statistics()[0].matches, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Workers {
    layout: Layout,
    closes: bool,
    label: String,
    snapshot: Option<Arc<Vec<u8>>>,
}

impl Workers {
    /// So many threads in each process: 1 to 256.
    pub fn new(threads: usize) -> Self {
        let layout = Layout { threads, addresses: Vec::new(), process: 0, timeout: Duration::from_secs(60) };
        Self { layout, closes: false, label: String::new(), snapshot: None }
    }

    /// Makes `this` one of several processes, which have these `HOST:PORT` addresses and are numbered from 0. Each runs
    /// the same job, and listens on its own address only. Process 0 gets all the results.
    ///
    /// The connections are neither encrypted nor authenticated, so they are for a trusted network.
    pub fn processes(mut self, addresses: impl IntoIterator<Item = impl Into<String>>, this: usize) -> Self {
        (self.layout.addresses, self.layout.process) = (addresses.into_iter().map(Into::into).collect(), this);
        self
    }

    /// How long another process may take to start, or stay silent, before the job fails. A minute by default.
    pub fn peer_timeout(mut self, timeout: Duration) -> Self {
        self.layout.timeout = timeout;
        self
    }

    /// Ends the input as [`Engine::close`](crate::Engine::close) does, and not as [`finish`](crate::Engine::finish).
    pub fn close_at_end(mut self, closes: bool) -> Self {
        self.closes = closes;
        self
    }

    /// Goes on from the snapshot of an engine or of any number of workers, or with none from the start, and lets a
    /// [`JobHost`] save. The end of the input is then a pause, unless it [closes](Self::close_at_end) after the last save.
    ///
    /// Only process 0 needs the snapshot. Uncertain rules then run on one worker.
    pub fn resume(mut self, snapshot: Option<Vec<u8>>) -> Self {
        self.snapshot = Some(Arc::new(snapshot.unwrap_or_default()));
        self
    }

    /// Names the job. Processes refuse each other if their labels, rules, models or settings differ, so this is the
    /// place for whatever else they must agree on.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = label.into();
        self
    }

    pub(crate) fn is_one_process(&self) -> bool {
        self.layout.addresses.len() <= 1
    }

    /// Runs the engines that `builder` describes over an input, to its end.
    ///
    /// `keep` is called on the workers, and makes of each output what the host wants of it, if anything. That travels in
    /// a compact binary form, so its type cannot use serde's `flatten` or `untagged`. `deliver` is called on this
    /// thread, in process 0, with the results of one stretch of the input after the other, in time order.
    ///
    /// It returns `Ok`, in any process, only once process 0 has delivered every result.
    ///
    /// # Errors
    ///
    /// If the job cannot start, a process is lost, a pattern reaches a limit, or the input or `deliver` fails. At an event
    /// that ends it, the results are those that one engine would have had by then.
    pub fn run<T: Serialize + DeserializeOwned>(
        &self,
        builder: &EngineBuilder,
        input: &mut impl JobInput,
        keep: impl Fn(Output<'_>) -> Option<T> + Send + Sync + 'static,
        mut deliver: impl FnMut(Vec<T>) -> Result<(), HostError>,
    ) -> Result<Summary, ClusterError> {
        self.run_for(builder, input, keep, &mut deliver)
    }

    /// The same for a host that also saves the job, stops it or watches its figures.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if the snapshot cannot be [restored](EngineBuilder::restore).
    pub fn run_for<I: JobInput, T: Serialize + DeserializeOwned>(
        &self,
        builder: &EngineBuilder,
        input: &mut I,
        keep: impl Fn(Output<'_>) -> Option<T> + Send + Sync + 'static,
        host: &mut impl JobHost<I, T>,
    ) -> Result<Summary, ClusterError> {
        let record = move |output: Output<'_>, origin, outbox: &mut Outbox| {
            if let Some(result) = keep(output) {
                outbox.record(origin, &result);
            }
        };
        let snapshot = self.snapshot.as_ref().map(|bytes| &bytes[..]);
        let job = SharedJob::new(builder, snapshot, self.closes, &self.label, Arc::new(record));
        let job = Arc::new(job.map_err(|error| ClusterError::Setup(error.to_string()))?);
        let rules = workers::Job::rules(&*job);
        let totals = workers::run(&self.layout, job.clone(), input, &mut Decoding(host, rules, PhantomData))?;
        Summary::of(&totals, rules)
    }
}
