//! Cuts bytes into server-sent events.

#[derive(Default)]
pub struct Event {
    name: Vec<u8>,
    /// Its lines of data, joined by blanks. That is the same JSON. Empty for a comment.
    pub data: Vec<u8>,
}

impl Event {
    pub fn write(&self, out: &mut Vec<u8>) {
        if !self.name.is_empty() {
            out.extend([b"event: ", &*self.name, b"\n"].concat());
        }
        out.extend([b"data: ", &*self.data, b"\n\n"].concat());
    }
}

#[derive(Default)]
pub struct Events {
    bytes: Vec<u8>,
    /// Where the next line starts, and how far its end has been looked for.
    start: usize,
    searched: usize,
    was_return: bool,
    event: Option<Event>,
}

impl Events {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.drain(..self.start);
        (self.searched, self.start) = (self.searched - self.start, 0);
        self.bytes.extend(bytes);
    }

    pub fn len(&self) -> usize {
        self.bytes.len() - self.start + self.event.as_ref().map_or(0, |it| it.data.len())
    }

    pub fn next(&mut self) -> Option<Event> {
        loop {
            let Some(length) = memchr::memchr2(b'\r', b'\n', &self.bytes[self.searched..]) else {
                self.searched = self.bytes.len();
                return None;
            };
            let end = self.searched + length;
            let line = &self.bytes[self.start..end];
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            let is_same_break = self.was_return && line.is_empty() && self.bytes[end] == b'\n';
            (self.start, self.searched, self.was_return) =
                (end + 1, end + 1, self.bytes[end] == b'\r');
            if line.is_empty() {
                if !is_same_break && self.event.is_some() {
                    return self.event.take();
                }
                continue;
            }
            let event = self.event.get_or_insert_default();
            if let Some(data) = line.strip_prefix(b"data:") {
                event.data.extend((!event.data.is_empty()).then_some(b' '));
                event.data.extend(data.trim_ascii());
            } else if let Some(name) = line.strip_prefix(b"event:") {
                event.name = name.trim_ascii().to_vec();
            }
        }
    }
}
