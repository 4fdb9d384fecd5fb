//! The steps for files and requests, through WASI.

use wasip2::{
    filesystem::{
        preopens::get_directories,
        types::{Descriptor, DescriptorFlags, DescriptorType, ErrorCode, OpenFlags, PathFlags},
    },
    http::{
        outgoing_handler::handle,
        types::{self as http, Fields, Method, OutgoingBody, OutgoingRequest, Scheme},
    },
    io::streams::{InputStream, OutputStream},
};

use crate::script::{Arguments, Fault};

pub const STEPS: [&str; 12] = [
    "read", "write", "append", "grow", "remove", "rename", "list", "stat", "mkdir", "rmdir",
    "link", "http",
];
const FOLLOW: PathFlags = PathFlags::SYMLINK_FOLLOW;

impl From<ErrorCode> for Fault {
    fn from(code: ErrorCode) -> Self {
        if code == ErrorCode::Access { denied() } else { failed(code.name()) }
    }
}

impl From<http::ErrorCode> for Fault {
    fn from(code: http::ErrorCode) -> Self {
        if matches!(code, http::ErrorCode::HttpRequestDenied) { denied() } else { failed(code) }
    }
}

fn denied() -> Fault {
    Fault { case: "denied", message: String::new() }
}

fn failed(why: impl ToString) -> Fault {
    Fault { case: "failed", message: why.to_string() }
}

pub fn step(name: &str, arguments: &mut Arguments) -> Result<String, Fault> {
    if name == "http" {
        return request(arguments);
    }
    let (root, _) = get_directories().pop().ok_or_else(|| failed("no folder"))?;
    let path = arguments.optional().unwrap_or_default();
    let open = |how, flags| root.open_at(FOLLOW, &path, how, flags);
    let writing = |how| open(OpenFlags::CREATE | how, DescriptorFlags::WRITE);
    match name {
        "read" => {
            return Ok(drain(
                &open(OpenFlags::empty(), DescriptorFlags::READ)?.read_via_stream(0)?,
            ));
        }
        "list" => return list(&open(OpenFlags::DIRECTORY, DescriptorFlags::READ)?),
        "stat" => {
            let stat = root.stat_at(PathFlags::empty(), &path)?;
            return Ok(match stat.type_ {
                DescriptorType::SymbolicLink => format!("link {}", root.readlink_at(&path)?),
                DescriptorType::Directory => "folder".into(),
                _ => format!("file {}", stat.size),
            });
        }
        "write" => fill(&writing(OpenFlags::TRUNCATE)?.write_via_stream(0)?, &arguments.rest())?,
        "append" => fill(&writing(OpenFlags::empty())?.append_via_stream()?, &arguments.rest())?,
        "grow" => writing(OpenFlags::EXCLUSIVE)?.set_size(arguments.number()?)?,
        "remove" => root.unlink_file_at(&path)?,
        "rename" => root.rename_at(&path, &root, &arguments.word()?)?,
        "mkdir" => root.create_directory_at(&path)?,
        "rmdir" => root.remove_directory_at(&path)?,
        _ => root.symlink_at(&arguments.word()?, &path)?,
    }
    Ok(String::new())
}

fn list(folder: &Descriptor) -> Result<String, Fault> {
    let (entries, mut names) = (folder.read_directory()?, Vec::new());
    while let Some(entry) = entries.read_directory_entry()? {
        names.push(entry.name + if entry.type_ == DescriptorType::Directory { "/" } else { "" });
    }
    Ok(names.join(" "))
}

fn drain(stream: &InputStream) -> String {
    let bytes: Vec<_> = std::iter::from_fn(|| stream.blocking_read(1000).ok()).flatten().collect();
    String::from_utf8_lossy(&bytes).into()
}

fn fill(stream: &OutputStream, text: &str) -> Result<(), Fault> {
    text.as_bytes()
        .chunks(4096)
        .try_for_each(|it| stream.blocking_write_and_flush(it))
        .map_err(failed)
}

/// As most clients do, it hands the request over before it writes the body.
fn request(arguments: &mut Arguments) -> Result<String, Fault> {
    let unfit = |()| failed("WASI refused a part of the request");
    let (method, url, headers, mut text) =
        (arguments.word()?, arguments.word()?, Fields::new(), String::new());
    while let Some(word) = arguments.optional() {
        match word.split_once(':') {
            Some((name, value)) => headers.append(name, value.as_bytes()).map_err(failed)?,
            None => text = word,
        }
    }
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let request = OutgoingRequest::new(headers);
    request.set_method(&Method::Other(method)).map_err(unfit)?;
    request.set_scheme(Some(&Scheme::Other(scheme.into()))).map_err(unfit)?;
    request.set_authority(Some(authority)).map_err(unfit)?;
    request.set_path_with_query(Some(path)).map_err(unfit)?;
    let body = request.body().map_err(unfit)?;
    let awaited = handle(request, None)?;
    if awaited.get().is_some() {
        return Err(failed("it was answered before its body was written"));
    }
    fill(&body.write().map_err(unfit)?, &text)?;
    OutgoingBody::finish(body, None)?;
    awaited.subscribe().block();
    let response = awaited.get().ok_or(()).flatten().map_err(unfit)??;
    let body = response.consume().map_err(unfit)?;
    let text = drain(&body.stream().map_err(unfit)?);
    Ok(format!("status={} body={text}", response.status()))
}
