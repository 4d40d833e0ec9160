//! The metrics of a process, and the HTTP routes that show them and its health.

use std::{
    collections::BTreeMap,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
};

use prometheus::{GaugeVec, IntCounterVec, Opts, Registry, TextEncoder, core::Collector};
use tiny_http::{Header, Method, Request, Response, Server};

/// What is wrong with each part of a process, if anything is.
type Ailments = Mutex<BTreeMap<&'static str, Option<&'static str>>>;

/// Shows Prometheus metrics at `/metrics` and health at `/health`, until it is dropped. A metric appears once it has a value.
pub struct Monitor {
    server: Arc<Server>,
    ailments: Arc<Ailments>,
    lag: GaugeVec,
    /// By role.
    pub checkpoints: IntCounterVec,
    /// By pattern and outcome.
    pub trainings: IntCounterVec,
    /// With no label.
    pub events: IntCounterVec,
    /// With no label.
    pub rejects: IntCounterVec,
    /// With no label.
    pub event_time: GaugeVec,
    /// By pattern.
    pub matches: IntCounterVec,
    /// By pattern.
    pub throttled: IntCounterVec,
    /// By pattern.
    pub forecasts: IntCounterVec,
    /// By pattern.
    pub partial_matches: GaugeVec,
    /// By pattern.
    pub mcc: GaugeVec,
    /// By pattern.
    pub period_mcc: GaugeVec,
    /// By pattern.
    pub model_version: GaugeVec,
}

fn register<M: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<M>) -> io::Result<M> {
    metric.and_then(|metric| registry.register(Box::new(metric.clone())).map(|()| metric)).map_err(io::Error::other)
}

fn lock(ailments: &Ailments) -> MutexGuard<'_, BTreeMap<&'static str, Option<&'static str>>> {
    ailments.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Monitor {
    /// Listens on an address, for a process with parts of these names. A driver's is `engine`. There is no login.
    ///
    /// # Errors
    ///
    /// If the address cannot be listened on.
    pub fn bind(address: SocketAddr, roles: &[&'static str]) -> io::Result<Self> {
        let server = Server::http(address).map_err(|error| format!("cannot show metrics on {address}: {error}"));
        let server = Arc::new(server.map_err(io::Error::other)?);
        let ailments = Arc::new(Mutex::new(roles.iter().map(|&role| (role, Some("starting"))).collect()));
        let registry = Registry::new();
        let opts = |name, help| Opts::new(name, help).namespace("portent");
        let counter = |name, labels, help| register(&registry, IntCounterVec::new(opts(name, help), labels));
        let gauge = |name, labels, help| register(&registry, GaugeVec::new(opts(name, help), labels));
        let pattern = &["pattern"][..];
        let monitor = Self {
            lag: gauge("lag_messages", &["role"][..], "Messages that the brokers hold and the service has not taken.")?,
            checkpoints: counter("checkpoints_total", &["role"][..], "Times that the service has saved its state.")?,
            trainings: counter("trainings_total", &["pattern", "outcome"], "Retrainings and optimisations.")?,
            events: counter("events_total", &[], "Events read.")?,
            rejects: counter("rejects_total", &[], "Rows and messages that were rejected.")?,
            event_time: gauge("event_time_seconds", &[], "The engine's clock, since 1970.")?,
            matches: counter("matches_total", pattern, "Matches found.")?,
            throttled: counter("throttled_total", pattern, "Matches that a throttle held back.")?,
            forecasts: counter("forecasts_total", pattern, "Forecasts made.")?,
            partial_matches: gauge("partial_matches", pattern, "Partial matches held.")?,
            mcc: gauge("mcc", pattern, "The MCC of all the forecasts that have been settled.")?,
            period_mcc: gauge("period_mcc", pattern, "The MCC of the last period that had one.")?,
            model_version: gauge("model_version", pattern, "The version of the model in use.")?,
            ailments: Arc::clone(&ailments),
            server: Arc::clone(&server),
        };
        thread::Builder::new().spawn(move || {
            for request in server.incoming_requests() {
                let (status, body) = answer(&request, &registry, &ailments);
                let content_type = Header::from_bytes("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
                let response = content_type.into_iter().fold(Response::from_string(body), Response::with_header);
                // Answering first reads whatever the caller announced, which must not hold up the next one.
                _ = thread::Builder::new().spawn(move || request.respond(response.with_status_code(status)));
            }
        })?;
        Ok(monitor)
    }

    /// Where it listens, which tells the port if that was left to the system.
    pub fn address(&self) -> String {
        self.server.server_addr().to_string()
    }

    /// Notes that a part is running. For each topic that it reads: the lag, and whether a broker is connected.
    pub fn status(&self, role: &'static str, topics: impl IntoIterator<Item = (u64, bool)>) {
        let all = topics.into_iter().reduce(|(lag, all), (own, is_connected)| (lag + own, all && is_connected));
        all.into_iter().for_each(|(lag, _)| self.lag.with_label_values(&[role]).set(lag as f64));
        let is_cut_off = all.is_some_and(|(_, is_connected)| !is_connected);
        lock(&self.ailments).insert(role, is_cut_off.then_some("no broker is connected"));
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn answer(request: &Request, registry: &Registry, ailments: &Ailments) -> (u16, String) {
    match request.url().split('?').next() {
        _ if !matches!(request.method(), Method::Get | Method::Head) => (405, "only GET is answered\n".into()),
        Some("/metrics") => match TextEncoder::new().encode_to_string(&registry.gather()) {
            Ok(text) => (200, text),
            Err(error) => (500, format!("{error}\n")),
        },
        Some("/health") => {
            let ailments = lock(ailments);
            let lines = ailments.iter().map(|(role, ailment)| format!("{role}: {}\n", ailment.unwrap_or("ok")));
            (if ailments.values().all(Option::is_none) { 200 } else { 503 }, lines.collect())
        }
        _ => (404, "the routes are /metrics and /health\n".into()),
    }
}
