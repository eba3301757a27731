//! What partners in trouble cost: memory for a backlog, and speed for a healthy subscriber beside them.

use super::arm::{self, Arm};
use super::push::Push;
use crate::site::{Machine, Site};
use crate::{Progress, vehicles::Vehicles};
use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::{Request, Response, StatusCode, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde::Serialize;
use soapbox_protocol::broker::{AddSubscriber, PauseSubscriber, ResumeSubscriber, ShowSubscriber};
use soapbox_protocol::{Name, wire::headers};
use std::time::{Duration, Instant};
use std::{collections::BTreeMap, convert::Infallible, sync::Arc};
use tokio::{net::TcpListener, task::JoinSet};

/// The paths of the endpoints that misbehave.
const MISBEHAVIOURS: [&str; 4] = ["hang", "drip", "flood", "tenth"];
/// Short, so that they are called often.
const TIMEOUT: Duration = Duration::from_millis(500);

/// All that was measured.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The numbers, by name.
    pub figures: BTreeMap<&'static str, f64>,
    /// Where.
    pub machine: Machine,
}

/// Runs the benchmark, with a backlog of `messages`. This program must be `soapbox`.
pub async fn run(messages: u64, quick: bool, progress: Progress<'_>) -> Result<Report> {
    let (site, vehicles) = (Site::start(None).await?, Arc::new(Vehicles::of_size(1 << 10)));
    let mut report = Report { figures: BTreeMap::new(), machine: site.machine() };
    progress("a backlog");
    report.backlog(&site, &vehicles, messages).await?;
    site.stop().await?;
    progress("a healthy endpoint beside four bad ones");
    report.bad_company(&vehicles, quick).await?;
    Ok(report)
}

impl Report {
    async fn backlog(&mut self, site: &Site, vehicles: &Arc<Vehicles>, messages: u64) -> Result<()> {
        let push = Push::to_sdk(site, Arc::clone(vehicles), 1, 1).await?;
        let (topic, user): (_, Name) = (push.topic.clone(), "s0".parse()?);
        let megabytes =
            || site.peak_memory().map(|kb| kb as f64 / 1024.).context("only Linux tells a process's memory");
        site.admin.call(&PauseSubscriber::new(topic.clone(), user.clone())).await?;
        push.tally().begin(messages);
        push.publish(1..=messages / 10).await?;
        let at_a_tenth = megabytes()?;
        push.publish(messages / 10 + 1..=messages).await?;
        let pending =
            async || anyhow::Ok(site.admin.call(&ShowSubscriber::new(topic.clone(), user.clone())).await?.pending);
        let (backlog, began) = (pending().await?, Instant::now());
        site.admin.call(&ResumeSubscriber::new(topic.clone(), user.clone())).await?;
        // The tally's patience is for one message, and not for a million.
        let mut left = backlog;
        while left > 0 {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let before = std::mem::replace(&mut left, pending().await?);
            if left == before {
                break;
            }
        }
        let seconds = (push.tally().finished().await? - began).as_secs_f64();
        self.figures.extend([
            ("backlog", backlog as f64),
            ("mb_at_a_tenth", at_a_tenth),
            ("mb_at_the_end", megabytes()?),
            ("memory_growth", megabytes()? / at_a_tenth),
            ("catch_up_per_second", messages as f64 / seconds),
            ("lost", push.tally().lost() as f64),
        ]);
        Ok(())
    }

    /// Each run has a site of its own, as the bad endpoints go on being called after it, which would slow the next.
    async fn bad_company(&mut self, vehicles: &Arc<Vehicles>, quick: bool) -> Result<()> {
        let (listener, mut server) = (TcpListener::bind("127.0.0.1:0").await?, JoinSet::new());
        let address = listener.local_addr()?;
        server.spawn(serve(listener));
        let (settings, mut rates) = (super::Settings { quick, ..Default::default() }, Vec::new());
        for company in [&[][..], &MISBEHAVIOURS] {
            let site = Site::start(None).await?;
            let mut push = Push::to_soap(&site, Arc::clone(vehicles), 1).await?;
            push.has_laggards = true;
            for path in company {
                let mut request = AddSubscriber::new(push.topic.clone(), path.parse()?);
                (request.settings.url, request.settings.timeout) =
                    (Some(format!("http://{address}/{path}")), Some(TIMEOUT));
                site.admin.call(&request).await?;
            }
            let mut arms: [Box<dyn Arm>; 1] = [Box::new(push)];
            rates.push(arm::rates(&mut arms, 1, &settings).await?[0].per_second);
            *self.figures.entry("lost").or_default() += arms[0].tally().lost() as f64;
            site.stop().await?;
        }
        self.figures
            .extend([("healthy_alone_per_second", rates[0]), ("healthy_beside_bad_vs_alone", rates[1] / rates[0])]);
        Ok(())
    }
}

async fn serve(listener: TcpListener) -> Result<()> {
    let mut connections = JoinSet::new();
    loop {
        let socket = TokioIo::new(listener.accept().await?.0);
        connections.spawn(http1::Builder::new().serve_connection(socket, service_fn(misbehave)));
        while connections.try_join_next().is_some() {}
    }
}

type Reply = Response<StreamBody<stream::BoxStream<'static, Result<Frame<Bytes>, Infallible>>>>;

async fn misbehave(request: Request<Incoming>) -> hyper::Result<Reply> {
    let (head, body) = request.into_parts();
    body.collect().await?;
    let without_end = |piece: &'static [u8], pause| {
        stream::repeat(Bytes::from_static(piece)).then(move |piece| async move {
            tokio::time::sleep(pause).await;
            Ok(Frame::data(piece))
        })
    };
    let is_tenth = head.headers.get(headers::SEQUENCE).is_some_and(|sequence| sequence.as_bytes().ends_with(b"0"));
    let (status, body) = match head.uri.path() {
        "/hang" => std::future::pending().await,
        "/drip" => (StatusCode::OK, without_end(b" ", TIMEOUT / 10).boxed()),
        "/flood" => (StatusCode::OK, without_end(&[b'x'; 16 << 10], Duration::ZERO).boxed()),
        _ if is_tenth => (StatusCode::INTERNAL_SERVER_ERROR, stream::empty().boxed()),
        _ => (StatusCode::ACCEPTED, stream::empty().boxed()),
    };
    let mut response = Response::new(StreamBody::new(body));
    *response.status_mut() = status;
    Ok(response)
}
