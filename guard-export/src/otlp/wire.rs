//! The part of OTLP's protobuf schema that logs need. The tests decode it with the official types.

use prost::{Message, Oneof};

#[derive(Message)]
pub struct ExportLogsServiceRequest {
    #[prost(message, repeated, tag = 1)]
    pub resource_logs: Vec<ResourceLogs>,
}

#[derive(Message)]
pub struct ResourceLogs {
    #[prost(message, optional, tag = 1)]
    pub resource: Option<Resource>,
    #[prost(message, repeated, tag = 2)]
    pub scope_logs: Vec<ScopeLogs>,
}

#[derive(Clone, Message)]
pub struct Resource {
    #[prost(message, repeated, tag = 1)]
    pub attributes: Vec<KeyValue>,
}

#[derive(Message)]
pub struct ScopeLogs {
    #[prost(message, optional, tag = 1)]
    pub scope: Option<InstrumentationScope>,
    #[prost(message, repeated, tag = 2)]
    pub log_records: Vec<LogRecord>,
}

#[derive(Message)]
pub struct InstrumentationScope {
    #[prost(string, tag = 1)]
    pub name: String,
}

#[derive(Clone, Message)]
pub struct LogRecord {
    #[prost(fixed64, tag = 1)]
    pub time_unix_nano: u64,
    #[prost(int32, tag = 2)]
    pub severity_number: i32,
    #[prost(string, tag = 3)]
    pub severity_text: String,
    #[prost(message, optional, tag = 5)]
    pub body: Option<AnyValue>,
    #[prost(message, repeated, tag = 6)]
    pub attributes: Vec<KeyValue>,
    #[prost(fixed64, tag = 11)]
    pub observed_time_unix_nano: u64,
}

#[derive(Clone, Message)]
pub struct KeyValue {
    #[prost(string, tag = 1)]
    pub key: String,
    #[prost(message, optional, tag = 2)]
    pub value: Option<AnyValue>,
}

#[derive(Clone, Message)]
pub struct AnyValue {
    #[prost(oneof = "Value", tags = "1, 2, 3, 5")]
    pub value: Option<Value>,
}

#[derive(Clone, Oneof)]
pub enum Value {
    #[prost(string, tag = 1)]
    Text(String),
    #[prost(bool, tag = 2)]
    Bool(bool),
    #[prost(int64, tag = 3)]
    Int(i64),
    #[prost(message, tag = 5)]
    Array(ArrayValue),
}

#[derive(Clone, Message)]
pub struct ArrayValue {
    #[prost(message, repeated, tag = 1)]
    pub values: Vec<AnyValue>,
}

#[derive(Message)]
pub struct ExportLogsServiceResponse {
    #[prost(message, optional, tag = 1)]
    pub partial_success: Option<ExportLogsPartialSuccess>,
}

#[derive(Message)]
pub struct ExportLogsPartialSuccess {
    #[prost(int64, tag = 1)]
    pub rejected_log_records: i64,
    #[prost(string, tag = 2)]
    pub error_message: String,
}
