//! Answers a run's DNS. A refused name is never looked up, since the question alone carries data out.

use std::net::{Ipv4Addr, Ipv6Addr};

use guard_audit::Kind;
use guard_host::authority::host_name;
use guard_host::builtin::refusal as builtin;
use guard_policy::{Action, DEFAULT_RULE, Request};
use guard_run::Note;
use hickory_proto::op::{Message, MessageType, OpCode, Query, ResponseCode};
use hickory_proto::rr::{DNSClass, RData, Record, RecordType};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Broker, Client};
use crate::resolver;

/// A stand-in never changes, but the program should come back for a new verdict.
const STAND_IN_SECONDS: u32 = 5;

impl Broker {
    /// The reply to a message, unless it is no question at all.
    pub(super) async fn answer(
        &self,
        bytes: &[u8],
        client: &Client,
        over_udp: bool,
    ) -> Option<Vec<u8>> {
        let asked = Message::from_vec(bytes)
            .ok()
            .filter(|it| it.metadata.message_type == MessageType::Query)?;
        let mut reply = Message::response(asked.metadata.id, asked.metadata.op_code);
        (reply.metadata.recursion_desired, reply.metadata.recursion_available) =
            (asked.metadata.recursion_desired, true);
        reply.metadata.response_code = match (&asked.queries[..], asked.metadata.op_code) {
            ([query], OpCode::Query) if query.query_class == DNSClass::IN => {
                reply.add_query(query.clone());
                self.resolve(query, client, &mut reply).await
            }
            _ => ResponseCode::NotImp,
        };
        let bytes = reply.to_vec().ok()?;
        if over_udp && bytes.len() > asked.max_payload().into() {
            reply.truncate().to_vec().ok()
        } else {
            Some(bytes)
        }
    }

    async fn resolve(&self, query: &Query, client: &Client, reply: &mut Message) -> ResponseCode {
        let (policy, kind, text) = (self.run.policy(), query.query_type, query.name.to_ascii());
        let Some(name) = host_name(&text) else {
            let _ = self.run.obey(
                &client.process,
                Note::new(Kind::Dns, builtin("It is no host's name."), text),
            );
            return ResponseCode::NXDomain;
        };
        if name == "localhost" || name.ends_with(".localhost") {
            let data =
                [RData::A(Ipv4Addr::LOCALHOST.into()), RData::AAAA(Ipv6Addr::LOCALHOST.into())];
            let wanted = data.into_iter().filter(|data| data.record_type() == kind);
            reply.add_answers(
                wanted.map(|data| Record::from_rdata(query.name.clone(), STAND_IN_SECONDS, data)),
            );
            return ResponseCode::NoError;
        }
        let (is_proxy, verdict) = (
            self.proxies.has_host(&name),
            policy.decide(&Request::Lookup(&name), client.facts(&self.run, &policy)),
        );
        // A resolver tries a name with its search domains first. The verdict is to be on the name itself.
        let is_the_name = |rest: &str| self.names(rest) || resolver::is_complete(rest);
        if verdict.rule == DEFAULT_RULE
            && !verdict.action.permits()
            && !is_proxy
            && resolver::without_search_domain(&name).into_iter().any(is_the_name)
        {
            return ResponseCode::NXDomain;
        }
        let stand_in = || {
            let (v4, v6) = self.stand_ins.addresses_of(&name);
            let data =
                if kind == RecordType::A { RData::A(v4.into()) } else { RData::AAAA(v6.into()) };
            Record::from_rdata(query.name.clone(), STAND_IN_SECONDS, data)
        };
        if verdict.action == Action::Ask && !is_proxy {
            // The question waits for the connection, so that the lookup does not time out.
            reply.add_answers((kind == RecordType::A).then(stand_in));
            return ResponseCode::NoError;
        }
        if !is_proxy
            && self.run.obey(&client.process, Note::new(Kind::Dns, verdict, &*name)).is_err()
        {
            return ResponseCode::NXDomain;
        }
        // A connection that will be flagged is to be recorded by its name.
        let has_stand_in = is_proxy || self.names(&name) || verdict.action == Action::Alert;
        // These carry real addresses, and keys with which TLS would hide the site's name.
        if has_stand_in && matches!(kind, RecordType::HTTPS | RecordType::SVCB | RecordType::ANY) {
            return ResponseCode::NoError;
        }
        let Some(answer) = self.resolver.ask(&name, kind).await else {
            return ResponseCode::ServFail;
        };
        if has_stand_in && kind.is_ip_addr() {
            reply.add_answers(
                answer.answers.iter().any(|record| record.record_type() == kind).then(stand_in),
            );
        } else {
            (reply.answers, reply.authorities) = (answer.answers, answer.authorities);
        }
        answer.metadata.response_code
    }

    /// Answers one connection's questions, each of which follows its length.
    pub(super) async fn answer_stream(
        &self,
        mut stream: TcpStream,
        client: &Client,
    ) -> std::io::Result<()> {
        loop {
            let (length, mut question) = (stream.read_u16().await?, Vec::new());
            (&mut stream).take(length.into()).read_to_end(&mut question).await?;
            let Some(reply) = self.answer(&question, client, false).await else { return Ok(()) };
            stream.write_all(&[&(reply.len() as u16).to_be_bytes(), &reply[..]].concat()).await?;
        }
    }
}
