//! The metrics of a process, and the HTTP routes that show them and its health.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use cep_io::kafka::Status;
use prometheus::{GaugeVec, IntCounterVec, Opts, Registry, TextEncoder, core::Collector};
use tiny_http::{Header, Method, Request, Response, Server};

use super::{Role, ServeError};

const PATIENCE: Duration = Duration::from_millis(100);

/// What a process shows of its services. A metric appears once it has a value.
pub struct Monitor {
    server: Server,
    registry: Registry,
    /// What is wrong with each service, if anything is.
    ailments: Mutex<BTreeMap<Role, Option<&'static str>>>,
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

fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<M>,
) -> Result<M, ServeError> {
    let registered = metric.and_then(|metric| registry.register(Box::new(metric.clone())).map(|()| metric));
    registered.map_err(|error| ServeError::Config(format!("cannot set up the metrics: {error}")))
}

impl Monitor {
    /// Listens on an address, for these services.
    pub fn bind(address: SocketAddr, roles: &[Role]) -> Result<Self, ServeError> {
        let server = Server::http(address).map_err(|error| {
            ServeError::Config(format!("cannot show metrics on {address}: {error}; choose an address under [metrics]"))
        })?;
        let registry = Registry::new();
        let opts = |name, help| Opts::new(name, help).namespace("portent");
        let counter = |name, labels, help| register(&registry, IntCounterVec::new(opts(name, help), labels));
        let gauge = |name, labels, help| register(&registry, GaugeVec::new(opts(name, help), labels));
        let pattern = &["pattern"][..];
        Ok(Self {
            lag: gauge("lag_messages", &["role"][..], "Messages that the brokers hold and the service has not taken.")?,
            checkpoints: counter("checkpoints_total", &["role"][..], "Times that the service has saved its state.")?,
            trainings: counter("trainings_total", &["pattern", "outcome"], "Retrainings and optimisations.")?,
            events: counter("events_total", &[], "Events read.")?,
            rejects: counter("rejects_total", &[], "Messages sent to the topic of rejects.")?,
            event_time: gauge("event_time_seconds", &[], "The engine's clock, since 1970.")?,
            matches: counter("matches_total", pattern, "Matches published.")?,
            forecasts: counter("forecasts_total", pattern, "Forecasts made.")?,
            partial_matches: gauge("partial_matches", pattern, "Partial matches held.")?,
            mcc: gauge("mcc", pattern, "The MCC of all the forecasts that have been settled.")?,
            period_mcc: gauge("period_mcc", pattern, "The MCC of the last period that had one.")?,
            model_version: gauge("model_version", pattern, "The version of the model in use.")?,
            ailments: Mutex::new(roles.iter().map(|&role| (role, Some("starting"))).collect()),
            registry,
            server,
        })
    }

    /// Where it listens, which tells the port if that was left to the system.
    pub fn address(&self) -> String {
        self.server.server_addr().to_string()
    }

    fn ailments(&self) -> MutexGuard<'_, BTreeMap<Role, Option<&'static str>>> {
        self.ailments.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes how a running service stands with each topic that it reads.
    pub fn status(&self, role: Role, topics: impl IntoIterator<Item = Status>) {
        let (lag, is_connected) =
            topics.into_iter().fold((0, true), |(lag, all), it| (lag + it.lag(), all && it.is_connected()));
        self.lag.with_label_values(&[role.name()]).set(lag as f64);
        self.ailments().insert(role, (!is_connected).then_some("no broker is connected"));
    }

    /// Answers requests until `should_stop` says so.
    pub fn serve(&self, should_stop: &dyn Fn() -> bool) {
        while !should_stop() {
            if let Ok(Some(request)) = self.server.recv_timeout(PATIENCE) {
                let (status, body) = self.answer(&request);
                let content_type = Header::from_bytes("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
                let response = content_type.into_iter().fold(Response::from_string(body), Response::with_header);
                // Answering first reads whatever the caller announced, which must not hold up the next one.
                _ = std::thread::Builder::new().spawn(move || request.respond(response.with_status_code(status)));
            }
        }
    }

    fn answer(&self, request: &Request) -> (u16, String) {
        match request.url().split('?').next() {
            _ if !matches!(request.method(), Method::Get | Method::Head) => (405, "only GET is answered\n".into()),
            Some("/metrics") => match TextEncoder::new().encode_to_string(&self.registry.gather()) {
                Ok(text) => (200, text),
                Err(error) => (500, format!("{error}\n")),
            },
            Some("/health") => {
                let ailments = self.ailments();
                let lines = ailments.iter().map(|(role, ailment)| format!("{role}: {}\n", ailment.unwrap_or("ok")));
                (if ailments.values().all(Option::is_none) { 200 } else { 503 }, lines.collect())
            }
            _ => (404, "the routes are /metrics and /health\n".into()),
        }
    }
}
