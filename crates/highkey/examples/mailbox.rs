//! A mail server's store: messages that are found by sender and by label, attachments of any size, and
//! a queue of deliveries that several workers share.

use std::error::Error;
use std::io::{self, Read};
use std::thread;

use highkey::{Database, Json, Result, SecondaryIndex, Table};
use serde::{Deserialize, Serialize};

type MessageId = u64;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Message {
    from: String,
    sent_at: i64,
    subject: String,
    labels: Vec<String>,
}

type MessagesBy<I> = SecondaryIndex<I, MessageId, Json<Message>>;

struct Mailbox {
    db: Database,
    messages: Table<MessageId, Json<Message>>,
    by_sender: MessagesBy<(String, i64)>,
    by_label: MessagesBy<String>,
    attachments: Table<(MessageId, String), Vec<u8>>,
    undelivered: Table<MessageId, ()>,
}

impl Mailbox {
    /// The same calls create the tables and indexes the first time, and attach them afterwards.
    fn open(db: Database) -> Result<Mailbox> {
        let messages: Table<_, Json<Message>> = db.table("messages")?;
        Ok(Mailbox {
            by_sender: messages.index("sender", |it| (it.from.clone(), it.sent_at))?,
            by_label: messages.multi_index("label", |it| it.labels.clone())?,
            attachments: db.table("attachments")?,
            undelivered: db.table("undelivered")?,
            messages,
            db,
        })
    }

    /// Stores a message under the next id, and queues it. Two callers never get the same id.
    fn receive(&self, message: &Message) -> Result<MessageId> {
        self.db.transact(|tx| {
            let messages = tx.table(&self.messages);
            let id = messages.iter()?.keys().next_back().transpose()?.map_or(1, |last| last + 1);
            messages.insert(&id, message)?;
            tx.table(&self.undelivered).insert(&id, &())?;
            Ok(id)
        })
    }

    /// The attachment is never in memory as a whole, and nobody sees a part of it.
    fn attach(&self, id: MessageId, name: &str, mut file: impl Read) -> Result<(), Box<dyn Error>> {
        let mut writer = self.attachments.writer(&(id, name))?;
        io::copy(&mut file, &mut writer)?;
        writer.finish()?;
        Ok(self.db.flush()?)
    }

    /// Takes the oldest message off the queue and puts it in the inbox. False if there is none.
    fn deliver_next(&self) -> Result<bool> {
        self.db.transact(|tx| {
            let Some((id, ())) = tx.table(&self.undelivered).pop_first()? else { return Ok(false) };
            tx.table(&self.messages).update(&id, |mut message| {
                message.as_mut()?.labels.push("inbox".into());
                message
            })?;
            Ok(true)
        })
    }

    /// A page of a sender's messages, newest first, that follows the last one of the page before.
    fn page(
        &self,
        sender: &str,
        last: Option<&(MessageId, Message)>,
    ) -> Result<Vec<(MessageId, Message)>> {
        let mut found = self.by_sender.prefix(sender)?;
        if let Some((id, message)) = last {
            found = found.before(&(sender, message.sent_at), id)?;
        }
        found.rev().take(20).collect()
    }

    /// Removes every message with a label, together with its attachments.
    fn purge(&self, label: &str) -> Result<()> {
        self.db.transact(|tx| {
            for found in tx.secondary(&self.by_label).get_all(label)?.keys() {
                let (_, id) = found?;
                tx.table(&self.messages).remove(&id)?;
                tx.table(&self.undelivered).remove(&id)?;
                tx.table(&self.attachments).remove_range((id, "")..(id + 1, ""))?;
            }
            Ok(())
        })
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let mailbox = Mailbox::open(Database::open(&folder)?)?;
    for number in 0..100 {
        let (from, subject) = (["ada", "adam"][number % 2].to_owned(), format!("Note {number}"));
        let labels = if number % 10 == 0 { vec!["spam".into()] } else { Vec::new() };
        mailbox.receive(&Message { from, sent_at: number as i64 / 8, subject, labels })?;
    }
    mailbox.attach(1, "prize.zip", io::repeat(1).take(3 << 20))?;
    mailbox.attach(2, "engine.pdf", io::repeat(2).take(5 << 20))?;

    thread::scope(|scope| {
        let work = || -> Result<()> {
            while mailbox.deliver_next()? {}
            Ok(())
        };
        [(); 4].map(|()| scope.spawn(work)).into_iter().try_for_each(|it| it.join().unwrap())
    })?;
    mailbox.purge("spam")?;

    let (mut page, mut from_ada) = (mailbox.page("ada", None)?, 0);
    while let Some((_, oldest)) = page.last() {
        println!("{} messages from ada, back to {:?}", page.len(), oldest.subject);
        from_ada += page.len();
        page = mailbox.page("ada", page.last())?;
    }
    assert_eq!((from_ada, mailbox.by_label.get_all("inbox")?.count()), (40, 90));
    assert_eq!(mailbox.attachments.len()?, 1);
    println!("{}", mailbox.db.check_table("messages")?);
    Ok(mailbox.db.close()?)
}

#[test]
fn it_runs() {
    main().unwrap();
}
