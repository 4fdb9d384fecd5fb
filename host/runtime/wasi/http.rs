//! `wasi:http`, as calls of `http`. Wasmtime keeps the headers and the responses.
//!
//! Its own requests travel in the background, so a guest that ran again could meet their answers
//! in another order. Here a request is sent, whole, when the guest asks for its response.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use http_body_util::{BodyExt, Full};
use hyper::{
    HeaderMap, Method,
    header::{CONTENT_LENGTH, HeaderName, HeaderValue},
};
use wasmtime::{
    StoreContextMut,
    component::{Lift, LinkerInstance, Resource, ResourceType},
};
use wasmtime_wasi::p2::{DynOutputStream, Pollable, subscribe};
use wasmtime_wasi_http::{
    Error, FieldMap, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks,
    WasiHttpView,
    p2::{
        bindings::http::types::{
            self, ErrorCode, HostOutgoingRequest as _, IncomingResponse, OutgoingRequest,
            OutgoingResponse, Scheme,
        },
        body::HostIncomingBody,
    },
};

use super::buffer::Buffer;
use crate::{
    events::{Answer, Fault, HttpCall, Request, Response},
    runtime::{GuestState, Linker},
};

/// The version that wasmtime links, to which it resolves the others of 0.2.
const VERSION: &str = "0.2.12";
const HEADER_BYTES: usize = 32 << 10;
/// Of a method, a host or a path.
const PART_BYTES: usize = 8 << 10;

type Store<'a> = StoreContextMut<'a, GuestState>;
type Refusable<T> = wasmtime::Result<Result<T, ()>>;

#[derive(Default)]
pub(super) struct State {
    context: WasiHttpCtx,
    hooks: Hooks,
    /// Of the requests that have not been handed over, by their handles.
    bodies: HashMap<u32, Body>,
}

#[derive(Clone)]
struct Body {
    bytes: Buffer,
    is_finished: Arc<AtomicBool>,
}

/// A response to come. It has no request once the guest has had its answer.
struct Awaited {
    request: Option<Request>,
    body: Option<Body>,
    length: Option<u64>,
}

impl Awaited {
    /// A client that has said how long its body is may wait for the response before it ends that.
    fn is_whole(&self) -> bool {
        let is_whole =
            |it: &Body| it.is_finished.load(Relaxed) || Some(it.bytes.len()) == self.length;
        self.body.as_ref().is_none_or(is_whole)
    }
}

#[async_trait::async_trait]
impl Pollable for Awaited {
    /// Only the guest can end its body, so this holds for as long as it waits.
    async fn ready(&mut self) {
        if !self.is_whole() {
            std::future::pending().await
        }
    }
}

pub(super) fn link(linker: &mut Linker) -> wasmtime::Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    let mut types = linker.instance(&format!("wasi:http/types@{VERSION}"))?;
    link_requests(&mut types)?;
    link_bodies(&mut types)?;

    resource::<Awaited>(&mut types, "future-incoming-response")?;
    types.func_wrap(
        "[method]future-incoming-response.subscribe",
        |mut store: Store, (this,): (Resource<Awaited>,)| {
            Ok((subscribe(&mut store.data_mut().wasi.table, this)?,))
        },
    )?;
    types.func_wrap_async(
        "[method]future-incoming-response.get",
        |mut store: Store, (this,)| {
            Box::new(async move { Ok((response(store.data_mut(), this).await?,)) })
        },
    )?;

    let mut handler = linker.instance(&format!("wasi:http/outgoing-handler@{VERSION}"))?;
    handler.func_wrap("handle", |mut store: Store, (request, options)| {
        Ok((hand_over(store.data_mut(), request, options)?,))
    })
}

fn resource<T: 'static>(
    types: &mut LinkerInstance<GuestState>,
    name: &str,
) -> wasmtime::Result<()> {
    types.resource(name, ResourceType::host::<T>(), |mut store, handle| {
        store.data_mut().wasi.table.delete(Resource::<T>::new_own(handle))?;
        Ok(())
    })
}

/// Wasmtime would keep these at any length.
fn link_requests(types: &mut LinkerInstance<GuestState>) -> wasmtime::Result<()> {
    fn bounded<T: Lift + 'static>(
        types: &mut LinkerInstance<GuestState>,
        part: &str,
        length: fn(&T) -> usize,
        set: fn(WasiHttpCtxView, Resource<OutgoingRequest>, T) -> Refusable<()>,
    ) -> wasmtime::Result<()> {
        let name = format!("[method]outgoing-request.set-{part}");
        types.func_wrap(&name, move |mut store: Store, (this, value)| match length(&value) {
            ..=PART_BYTES => Ok((set(store.data_mut().http(), this, value)?,)),
            _ => Ok((Err(()),)),
        })
    }
    let text = |text: &Option<String>| text.as_ref().map_or(0, String::len);
    let method = |it: &_| if let types::Method::Other(name) = it { name.len() } else { 0 };
    bounded(types, "method", method, |mut http, this, it| http.set_method(this, it))?;
    bounded(types, "authority", text, |mut http, this, it| http.set_authority(this, it))?;
    bounded(types, "path-with-query", text, |mut http, this, it| http.set_path_with_query(this, it))
}

fn link_bodies(types: &mut LinkerInstance<GuestState>) -> wasmtime::Result<()> {
    resource::<Body>(types, "outgoing-body")?;
    types.func_wrap(
        "[method]outgoing-request.body",
        |mut store: Store, (this,): (Resource<OutgoingRequest>,)| {
            let wasi = &mut store.data_mut().wasi;
            // Wasmtime's place for the body only says that the request has one.
            if wasi.table.get_mut(&this)?.body.replace(whole(Vec::new())).is_some() {
                return Ok((Err(()),));
            }
            let body = Body { bytes: Buffer::new(&wasi.held, b"")?, is_finished: Arc::default() };
            wasi.http.bodies.insert(this.rep(), body.clone());
            Ok((Ok(wasi.table.push(body)?),))
        },
    )?;
    types.func_wrap(
        "[method]outgoing-body.write",
        |mut store: Store, (this,): (Resource<Body>,)| {
            let table = &mut store.data_mut().wasi.table;
            let stream: DynOutputStream = table.get(&this)?.bytes.stream(None);
            Ok((Ok::<_, ()>(table.push_child(stream, &this)?),))
        },
    )?;
    types.func_wrap(
        "[static]outgoing-body.finish",
        |mut store: Store, (this, trailers): (Resource<Body>, Option<Resource<FieldMap>>)| {
            let table = &mut store.data_mut().wasi.table;
            trailers.map(|it| table.delete(it)).transpose()?;
            table.delete(this)?.is_finished.store(true, Relaxed);
            Ok((Ok::<_, ErrorCode>(()),))
        },
    )?;
    // An agent serves no requests.
    types.func_wrap("[method]outgoing-response.body", |_, _: (Resource<OutgoingResponse>,)| {
        Ok((Err::<Resource<Body>, _>(()),))
    })
}

/// The options are timeouts, and the host has its own.
fn hand_over(
    guest: &mut GuestState,
    handle: Resource<OutgoingRequest>,
    options: Option<Resource<RequestOptions>>,
) -> wasmtime::Result<Result<Resource<Awaited>, ErrorCode>> {
    let (wasi, number) = (&mut guest.wasi, handle.rep());
    options.map(|it| wasi.table.delete(it)).transpose()?;
    let OutgoingRequest { method, scheme, authority, path_with_query, headers, body } =
        wasi.table.delete(handle)?;
    let body = wasi.http.bodies.remove(&number).filter(|_| body.is_some());
    let Ok(method): Result<Method, _> = method.try_into() else {
        return Ok(Err(ErrorCode::HttpRequestMethodInvalid));
    };
    let scheme = match &scheme {
        Some(Scheme::Http) => "http",
        Some(Scheme::Https) | None => "https",
        Some(Scheme::Other(scheme)) => scheme,
    };
    let (authority, path) = (authority.unwrap_or_default(), path_with_query.unwrap_or_default());
    let length = headers.get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
    let headers = headers.iter().filter(|(name, _)| *name != CONTENT_LENGTH);
    let headers =
        headers.map(|it| (it.0.to_string(), String::from_utf8_lossy(it.1.as_ref()).into()));
    let request = Request {
        method: method.to_string(),
        url: format!("{scheme}://{authority}{path}"),
        headers: headers.collect(),
        body: Vec::new(),
    };
    Ok(Ok(wasi.table.push(Awaited { request: Some(request), body, length })?))
}

/// None while the request's body is being written, and an error the second time.
async fn response(
    guest: &mut GuestState,
    handle: Resource<Awaited>,
) -> wasmtime::Result<Option<Result<Result<Resource<IncomingResponse>, ErrorCode>, ()>>> {
    let awaited = guest.wasi.table.get_mut(&handle)?;
    if !awaited.is_whole() {
        return Ok(None);
    }
    let Some(request) = awaited.request.take() else { return Ok(Some(Err(()))) };
    let body = awaited.body.take().map(|it| it.bytes.read(0, u64::MAX)).unwrap_or_default();
    let answer = match guest.ask(HttpCall::Http(Request { body, ..request })).await {
        Answer::Response(Response { status, headers, body }) => {
            let header = |(name, value): (String, String)| {
                Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
            };
            let headers: HeaderMap = headers.into_iter().filter_map(header).collect();
            let headers = FieldMap::new_immutable(&mut Hooks, headers);
            let body = Some(HostIncomingBody::new(whole(body)));
            Ok(guest.wasi.table.push(IncomingResponse { status, headers, body })?)
        }
        Answer::Fault(Fault::Denied(_)) => Err(ErrorCode::HttpRequestDenied),
        Answer::Fault(fault) => Err(ErrorCode::InternalError(Some(fault.to_string()))),
        _ => wasmtime::bail!("the recorded answer does not fit its call"),
    };
    Ok(Some(Ok(answer)))
}

fn whole(bytes: Vec<u8>) -> WasiBody {
    Full::from(bytes).map_err(|never| match never {}).boxed_unsync()
}

impl WasiHttpView for GuestState {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let State { context, hooks, .. } = &mut self.wasi.http;
        context.set_field_size_limit(HEADER_BYTES);
        WasiHttpCtxView { ctx: context, hooks, table: &mut self.wasi.table }
    }
}

#[derive(Default)]
struct Hooks;

type Later<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl WasiHttpHooks for Hooks {
    /// Wasmtime's `handle` would call this, and ours has taken its place.
    fn send_request(
        &mut self,
        _: hyper::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Later<()>,
    ) -> Later<(hyper::Response<WasiBody>, Later<()>)> {
        Box::new(async { Err(Error::HttpRequestDenied) })
    }
}
