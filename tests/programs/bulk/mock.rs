//! A loopback HTTP server, and a small imitation of the bulk API to put behind it.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Request {
    /// Counted from 0, over all connections. A GET is not counted.
    pub number: usize,
    pub connection: usize,
    pub target: String,
    /// With names in lower case.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

pub struct Operation {
    pub kind: String,
    pub id: Option<String>,
    pub action: Value,
    pub document: Vec<u8>,
}

/// A status and a body, or `None` to hang up.
pub type Answer = Option<(u16, String)>;

pub struct Mock {
    pub url: String,
    pub index: Arc<Index>,
    requests: Arc<Mutex<Vec<Request>>>,
    on_get: Arc<OnceLock<Box<dyn Handler>>>,
}

/// Documents by id.
#[derive(Default)]
pub struct Index(Mutex<BTreeMap<String, String>>);

pub trait Handler: Fn(&Request, &Index) -> Answer + Send + Sync + 'static {}
impl<F: Fn(&Request, &Index) -> Answer + Send + Sync + 'static> Handler for F {}

impl Mock {
    pub fn plain() -> Self {
        Self::new(|request, index| index.apply(request))
    }

    pub fn new(handler: impl Handler) -> Self {
        Self::wrapping(|stream| stream, handler)
    }

    pub fn wrapping<S: Read + Write + Send + 'static>(
        wrap: impl Fn(TcpStream) -> S + Send + 'static,
        handler: impl Handler,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (index, requests, on_get) = Default::default();
        let mock = Self { url, index, requests, on_get };
        let shared =
            Arc::new((handler, mock.index.clone(), mock.requests.clone(), mock.on_get.clone()));
        thread::spawn(move || {
            for (connection, stream) in listener.incoming().enumerate() {
                let (mut stream, shared) =
                    (BufReader::new(wrap(stream.unwrap())), Arc::clone(&shared));
                thread::spawn(move || -> Option<()> {
                    let (handler, index, log, on_get) = &*shared;
                    loop {
                        let mut request = read_request(&mut stream, connection).ok()?;
                        if request.body.is_empty() {
                            let answer = on_get.get().map(|on_get| on_get(&request, index));
                            let answer = answer.unwrap_or(refuse(403, "may only write"));
                            write_answer(stream.get_mut(), answer?).ok()?;
                            continue;
                        }
                        let mut log = log.lock().unwrap();
                        request.number = log.len();
                        log.push(request.clone());
                        drop(log);
                        write_answer(stream.get_mut(), handler(&request, index)?).ok()?;
                    }
                });
            }
        });
        mock
    }

    /// Answers GETs, which are otherwise forbidden.
    pub fn on_get(self, handler: impl Handler) -> Self {
        assert!(self.on_get.set(Box::new(handler)).is_ok());
        self
    }

    /// Answers GETs as a server that has only indexes, and runs no request.
    pub fn idle(self) -> Self {
        self.listing(|_| false)
    }

    /// Like [`idle`](Self::idle), but each request that `is_listed` shows among the tasks once, and
    /// has then ended.
    pub fn listing(self, is_listed: fn(&Request) -> bool) -> Self {
        let (requests, shown) = (self.requests.clone(), AtomicUsize::new(0));
        self.on_get(move |get, _| {
            let (name, requests) = (get.target.rsplit('/').next(), requests.lock().unwrap());
            let is_listing = get.target.contains("_tasks");
            let first =
                if is_listing { shown.swap(requests.len(), SeqCst) } else { requests.len() };
            let task =
                |it: &Request| json!({"headers": {"X-Opaque-Id": it.headers.get("x-opaque-id")}});
            let tasks =
                Vec::from_iter(requests[first..].iter().filter(|it| is_listed(it)).map(task));
            Some((200, json!({"tasks": tasks, "indices": [{"name": name}]}).to_string()))
        })
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// How many operations each request had.
    pub fn sizes(&self) -> Vec<usize> {
        self.requests().iter().map(|request| request.operations().len()).collect()
    }
}

fn read_request(stream: &mut impl BufRead, connection: usize) -> io::Result<Request> {
    let mut lines = stream.by_ref().lines();
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
    let mut headers = HashMap::new();
    while let Some((name, value)) =
        lines.next().ok_or(io::ErrorKind::UnexpectedEof)??.split_once(": ")
    {
        headers.insert(name.to_lowercase(), value.to_owned());
    }
    let mut body = vec![0; headers.get("content-length").map_or(0, |len| len.parse().unwrap())];
    stream.read_exact(&mut body)?;
    if headers.get("content-encoding").is_some_and(|encoding| encoding == "gzip") {
        flate2::read::GzDecoder::new(&*std::mem::take(&mut body)).read_to_end(&mut body)?;
    }
    Ok(Request {
        number: 0,
        connection,
        target: first.split(' ').nth(1).unwrap().into(),
        headers,
        body,
    })
}

/// The body of a redirect is its location.
fn write_answer(stream: &mut impl Write, (status, body): (u16, String)) -> io::Result<()> {
    let location = if status / 100 == 3 { format!("Location: {body}\r\n") } else { String::new() };
    let head = format!("HTTP/1.1 {status} X\r\n{location}Content-Length: {}", body.len());
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    stream.flush()
}

impl Request {
    pub fn has(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.body).contains(text)
    }

    pub fn is_bulk(&self) -> bool {
        self.target.contains("/_bulk")
    }

    pub fn operations(&self) -> Vec<Operation> {
        assert_eq!(self.headers["content-type"], "application/x-ndjson");
        let mut lines = self.body.strip_suffix(b"\n").unwrap().split(|&byte| byte == b'\n');
        let next = || {
            let action: BTreeMap<String, Value> = serde_json::from_slice(lines.next()?).unwrap();
            let (kind, action) = action.into_iter().next().unwrap();
            let document = if kind == "delete" { Vec::new() } else { lines.next().unwrap().into() };
            Some(Operation { kind, id: action["_id"].as_str().map(Into::into), action, document })
        };
        std::iter::from_fn(next).collect()
    }
}

pub fn error(status: u16, reason: &str) -> Value {
    json!({"status": status, "error": {"type": "mock_exception", "reason": reason}})
}

/// A reply with the same `item` for every operation of a request.
pub fn each_item(request: &Request, item: &Value) -> Answer {
    let items: Vec<_> = request.operations().iter().map(|it| json!({&it.kind: item})).collect();
    Some((200, json!({"items": items}).to_string()))
}

pub fn refuse(status: u16, reason: &str) -> Answer {
    Some((status, error(status, reason).to_string()))
}

impl Index {
    pub fn apply(&self, request: &Request) -> Answer {
        self.apply_but(request, |_| false)
    }

    /// Gives a 429 to the operations for which the server `is_busy`.
    pub fn apply_but(&self, request: &Request, is_busy: impl Fn(&Operation) -> bool) -> Answer {
        if !request.is_bulk() {
            let wanted: Value = serde_json::from_slice(&request.body).unwrap();
            let found = wanted["docs"].as_array().unwrap().iter().map(|doc| {
                let source = self.by_id().remove(doc["_id"].as_str().unwrap());
                format!("{{\"_source\":{}}}", source.unwrap_or("null".into()))
            });
            return Some((200, format!("{{\"docs\":[{}]}}", found.collect::<Vec<_>>().join(","))));
        }
        let item = |operation: &Operation| {
            let mut result =
                if is_busy(operation) { error(429, "busy") } else { self.perform(operation) };
            if request.target.contains("items.*._id") {
                result["_id"] = json!(operation.id);
            }
            json!({&operation.kind: result})
        };
        let items: Vec<_> = request.operations().iter().map(item).collect();
        Some((200, json!({"items": items}).to_string()))
    }

    /// An update with a script adds one to `n`. A document with the field `bad` doesn't fit the mapping.
    fn perform(&self, operation: &Operation) -> Value {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
        let id = operation.id.clone().unwrap_or_else(|| NEXT_ID.fetch_add(1, SeqCst).to_string());
        let parsed = serde_json::from_slice::<Value>(&operation.document);
        let mut documents = self.0.lock().unwrap();
        let document = match &*operation.kind {
            "delete" => return json!({"status": documents.remove(&id).map_or(404, |_| 200)}),
            "create" if documents.contains_key(&id) => return error(409, "exists"),
            _ if !parsed.is_ok_and(|it| it.get("bad").is_none()) => return error(400, "no fit"),
            "update" if operation.document.starts_with(b"{\"doc\"") => {
                if !documents.contains_key(&id) {
                    return error(404, "no document");
                }
                serde_json::from_slice::<Value>(&operation.document).unwrap()["doc"].to_string()
            }
            "update" => json!({"n": documents.get(&id).map_or(0, n_of) + 1}).to_string(),
            _ => String::from_utf8(operation.document.clone()).unwrap(),
        };
        documents.insert(id, document);
        json!({"status": 201})
    }

    pub fn by_id(&self) -> BTreeMap<String, String> {
        self.0.lock().unwrap().clone()
    }

    /// Each document's `n`, in ascending order.
    pub fn numbers(&self) -> Vec<u64> {
        let mut numbers: Vec<_> = self.by_id().values().map(n_of).collect();
        numbers.sort();
        numbers
    }
}

pub fn n_of(document: &(impl AsRef<[u8]> + ?Sized)) -> u64 {
    serde_json::from_slice::<Value>(document.as_ref()).unwrap()["n"].as_u64().unwrap()
}

pub fn up_to(count: u64) -> Vec<u64> {
    (1..=count).collect()
}
