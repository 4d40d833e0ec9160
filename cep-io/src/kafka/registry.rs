//! Confluent's Schema Registry: the framing of messages, and the REST calls that give their schemas.

use std::{
    collections::{BTreeSet, HashMap},
    thread,
    time::{Duration, Instant},
};

use apache_avro::Schema;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::{KafkaError, Topic, avro::Avro};

const RETRY_AFTER: Duration = Duration::from_millis(250);
/// The most schemas that one may refer to, also through others.
const MOST_REFERENCES: usize = 200;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A framed message is a zero, its schema's id in four bytes, big-endian, and the data.
pub fn split(message: &[u8]) -> Option<(u32, &[u8])> {
    let (id, data) = message.strip_prefix(&[0])?.split_first_chunk()?;
    Some((u32::from_be_bytes(*id), data))
}

pub struct SchemaRegistry {
    topic: Topic,
    url: String,
    /// An id never comes to mean another schema. For JSON there is nothing to keep; for Avro, the schema comes after
    /// those that it refers to. An error is why its messages cannot be read.
    schemas: HashMap<u32, Result<Option<Vec<Schema>>, String>>,
}

#[derive(Deserialize)]
struct RegisteredSchema {
    schema: String,
    /// Left out for Avro.
    #[serde(rename = "schemaType")]
    kind: Option<String>,
    references: Option<Vec<SchemaReference>>,
}

#[derive(Clone, PartialEq, Deserialize)]
struct SchemaReference {
    subject: String,
    version: i64,
}

#[derive(Deserialize)]
struct RegistryRefusal {
    error_code: u32,
}

impl SchemaRegistry {
    pub fn of(topic: &Topic) -> Option<Self> {
        Some(Self { url: topic.registry.clone()?, topic: topic.clone(), schemas: HashMap::new() })
    }

    fn error(&self, reason: impl std::fmt::Display) -> KafkaError {
        self.topic.error(format_args!("the schema registry {} {reason}", self.url))
    }

    /// None if the registry says that it has no such schema. Any other trouble is no fault of the message, which must
    /// therefore not be rejected for it.
    fn get(&self, path: &str) -> Result<Option<RegisteredSchema>, KafkaError> {
        let mut request = minreq::get(format!("{}/{path}", self.url))
            .with_header("Accept", "application/vnd.schemaregistry.v1+json, application/json")
            .with_timeout(self.topic.timeout.as_secs().clamp(1, 3600))
            // The login would be sent along.
            .with_follow_redirects(false);
        if let Some((user, password)) = &self.topic.registry_login {
            let login = BASE64_STANDARD.encode(format!("{user}:{password}"));
            request = request.with_header("Authorization", format!("Basic {login}"));
        }
        let started = Instant::now();
        loop {
            let cause = match request.clone().send() {
                Ok(answer) => {
                    let (status, body) = (answer.status_code, answer.as_bytes());
                    let is_unknown =
                        serde_json::from_slice(body).is_ok_and(|it: RegistryRefusal| it.error_code / 100 == 404);
                    match (status, serde_json::from_slice(body)) {
                        (200, Ok(registered)) => return Ok(Some(registered)),
                        (404, _) if is_unknown => return Ok(None),
                        (401 | 403, _) => {
                            let advice = "give the login in PORTENT_SCHEMA_REGISTRY_USERNAME and PORTENT_SCHEMA_REGISTRY_PASSWORD";
                            return Err(self.error(format_args!("refuses access with status {status}; {advice}")));
                        }
                        (408 | 429 | 500.., _) => format!("status {status}"),
                        _ => {
                            return Err(self.error(format_args!(
                                "gives status {status} and no schema for /{path}; check its URL"
                            )));
                        }
                    }
                }
                Err(error) => error.to_string(),
            };
            if started.elapsed() >= self.topic.timeout {
                return Err(self.error(format_args!("cannot be reached: {cause}")));
            }
            thread::sleep(RETRY_AFTER);
        }
    }

    /// Adds the text of each schema that is referred to, after those that it refers to itself.
    fn follow(
        &self,
        from: &RegisteredSchema,
        met: &mut Vec<SchemaReference>,
        texts: &mut Vec<String>,
    ) -> Result<(), KafkaError> {
        for reference @ SchemaReference { subject, version } in from.references.iter().flatten() {
            if met.contains(reference) {
                continue;
            } else if met.len() == MOST_REFERENCES {
                return Err(self.error(format_args!("has a schema that refers to more than {MOST_REFERENCES} others")));
            }
            met.push(reference.clone());
            let path = format!("subjects/{}/versions/{version}?deleted=true", utf8_percent_encode(subject, ESCAPED));
            let missing =
                || self.error(format_args!("lacks version {version} of {subject:?}, which a schema refers to"));
            let found = self.get(&path)?.ok_or_else(missing)?;
            self.follow(&found, met, texts)?;
            texts.push(found.schema);
        }
        Ok(())
    }

    /// An id that the registry lacks is asked for again with later messages, since it may come.
    fn learn(&mut self, id: u32) -> Result<(), KafkaError> {
        let Some(found) = self.get(&format!("schemas/ids/{id}"))? else { return Ok(()) };
        let schemas = match found.kind.as_deref() {
            None | Some("AVRO") => {
                let mut texts = Vec::new();
                self.follow(&found, &mut Vec::new(), &mut texts)?;
                Schema::parse_str_with_list(&found.schema, texts)
                    .map(|(schema, others)| Some(others.into_iter().chain([schema]).collect()))
                    .map_err(|cause| format!("it is no valid Avro schema: {cause}"))
            }
            Some("JSON") => Ok(None),
            Some(kind) => Err(format!("it is of the type {kind:?}, and only Avro and JSON can be read")),
        };
        self.schemas.insert(id, schemas);
        Ok(())
    }
}

/// Turns some messages into JSON.
pub struct Unframer<'a> {
    readers: HashMap<u32, Result<Option<Avro<'a>>, String>>,
    json: Vec<u8>,
}

impl<'a> Unframer<'a> {
    /// Fetches the schemas that these messages need.
    pub fn new<'m>(
        registry: &'a mut SchemaRegistry,
        messages: impl Iterator<Item = &'m [u8]>,
    ) -> Result<Self, KafkaError> {
        let ids: BTreeSet<u32> = messages.filter_map(|message| Some(split(message)?.0)).collect();
        for &id in &ids {
            if !registry.schemas.contains_key(&id) {
                registry.learn(id)?;
            }
        }
        let known = &registry.schemas;
        let reader = |id| match known.get(&id)? {
            Ok(schemas) => Some((id, schemas.as_deref().map(Avro::new).transpose())),
            Err(reason) => Some((id, Err(reason.clone()))),
        };
        Ok(Self { readers: ids.into_iter().filter_map(reader).collect(), json: Vec::new() })
    }

    /// A message without a frame is passed on, since a topic may have both kinds.
    pub fn json<'m>(&'m mut self, message: &'m [u8]) -> Result<&'m [u8], String> {
        let (id, data) = match (split(message), message.first()) {
            (Some(parts), _) => parts,
            (None, Some(0)) => return Err("the message ends inside the id of its schema".into()),
            (None, Some(first)) if !message.trim_ascii_start().starts_with(b"{") && *first != 0xef => {
                return Err(format!(
                    "this is not a JSON object, and a registry's frame starts with byte 0, not {first}"
                ));
            }
            (None, _) => return Ok(message),
        };
        match self.readers.get(&id).ok_or_else(|| format!("the registry has no schema {id}"))? {
            Err(reason) => Err(format!("schema {id} cannot be used: {reason}")),
            Ok(None) => Ok(data),
            Ok(Some(avro)) => {
                self.json.clear();
                avro.to_json(data, &mut self.json)
                    .map_err(|cause| format!("this is no Avro of schema {id}: {cause}"))?;
                Ok(&self.json)
            }
        }
    }
}
