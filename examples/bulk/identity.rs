//! What makes two runs the same load: where it goes, how lines are read, and the inputs' contents.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use common::{Result, Usage, in_file};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::access::Access;
use crate::args::Args;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Identity {
    /// The settings that must not change between runs, by the names of their flags.
    settings: Map<String, Value>,
    inputs: Vec<Fingerprint>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Fingerprint {
    /// It is only for messages. A file may move, so paths are not compared.
    path: String,
    bytes: u64,
    xxh3: String,
}

impl Identity {
    /// This run's identity, or an error if it is not the load that `earlier` describes.
    pub fn new(args: &Args, access: &Access, earlier: Option<&Self>) -> Result<Self> {
        let files = &args.input.files;
        let is_pipe = |path: &Path| path == "-" || fs::metadata(path).is_ok_and(|it| !it.is_file());
        let objects = args.input.objects()?;
        let has_stream = objects.iter().flatten().any(|object| object.version().is_none());
        if files.is_empty() || files.iter().any(|path| is_pipe(path)) || has_stream {
            let message = "--checkpoint needs files: a pipe can't be recognised on a second run";
            return Err(Usage(message.into()).into());
        }
        let settings = [
            ("url", json!(access.url)),
            ("index", json!(args.index)),
            ("op", json!(args.op.name())),
            ("id-field", json!(args.id_field.as_ref().map(|field| &field.name))),
            ("server-ids", json!(args.server_ids)),
            ("actions", json!(args.actions)),
            ("pipeline", json!(args.pipeline)),
            ("encoding", json!(args.input.encoding)),
            ("entry", json!(Some(&args.input.entry).filter(|globs| !globs.is_empty()))),
            ("shard", json!(args.input.shard.map(|(index, count)| format!("{index}/{count}")))),
        ];
        let settings: Map<_, _> = settings.into_iter().map(|(k, v)| (k.into(), v)).collect();
        if let Some(earlier) = earlier {
            earlier.check_settings(&settings, files.len())?;
        }
        let mut inputs = Vec::new();
        for (index, path) in files.iter().enumerate() {
            let known = earlier.map(|earlier| &earlier.inputs[index]);
            let versions = objects[index].iter().map(|it| (it.name(), it.size(), it.version()));
            let (prefix, whole) = match Fingerprint::of_objects(versions.collect()) {
                Some(whole) => (whole.xxh3.clone(), whole),
                None => Fingerprint::take(path, known.map_or(0, |known| known.bytes))
                    .map_err(in_file(path))?,
            };
            // Only the last file may grow, and only without shards. New lines anywhere else could fall
            // before the place to resume from, or move a shard's bounds.
            let may_grow = index + 1 == files.len() && args.input.shard.is_none();
            let hash = if may_grow { &prefix } else { &whole.xxh3 };
            if known.is_some_and(|known| known.xxh3 != *hash) {
                return Err(another_load(format!("{} has other contents", whole.path)));
            }
            inputs.push(whole);
        }
        Ok(Self { settings, inputs })
    }

    fn check_settings(&self, settings: &Map<String, Value>, inputs: usize) -> Result {
        for (name, value) in settings {
            let earlier = self.settings.get(name).unwrap_or(&Value::Null);
            if earlier != value {
                return Err(another_load(format!("--{name} was {earlier}, and is now {value}")));
            }
        }
        match self.inputs.len() {
            earlier if earlier == inputs => Ok(()),
            earlier => Err(another_load(format!("the number of inputs was {earlier}"))),
        }
    }
}

impl Fingerprint {
    /// The fingerprint of a URL's objects, from the name, size and version of each. Returns `None` for
    /// a local file, which has no objects.
    fn of_objects(objects: Vec<(&str, Option<u64>, Option<&str>)>) -> Option<Self> {
        let path = match objects[..] {
            [] => return None,
            [(name, ..)] => name.to_owned(),
            [(name, ..), ..] => format!("{name} or an object after it"),
        };
        let bytes = objects.iter().filter_map(|&(_, size, _)| size).sum();
        Some(Self {
            path,
            bytes,
            xxh3: format!("{:032x}", xxh3_128(json!(objects).to_string().as_bytes())),
        })
    }

    /// The hash of the file's first `prefix` bytes, and the fingerprint of all of them.
    fn take(path: &Path, prefix: u64) -> io::Result<(String, Self)> {
        let (file, mut hasher, mut buffer) = (File::open(path)?, Xxh3::new(), vec![0; 1 << 18]);
        let mut bytes = 0;
        let mut hash_on = |most| -> io::Result<String> {
            let mut part = (&file).take(most);
            while let len @ 1.. = part.read(&mut buffer)? {
                hasher.update(&buffer[..len]);
                bytes += len as u64;
            }
            Ok(format!("{:032x}", hasher.digest128()))
        };
        let (of_prefix, xxh3) = (hash_on(prefix)?, hash_on(u64::MAX)?);
        Ok((of_prefix, Self { path: path.display().to_string(), bytes, xxh3 }))
    }
}

fn another_load(difference: String) -> linefold::BoxError {
    format!("the checkpoint is of another load: {difference}; remove it to start a new one").into()
}
