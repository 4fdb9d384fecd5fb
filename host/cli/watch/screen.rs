//! The terminal's side of `watch`: what is selected, and what each key does.

use std::{
    io,
    mem::ManuallyDrop,
    thread,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, future::LocalBoxFuture};
use ratatui::{
    DefaultTerminal,
    crossterm::{
        event::{self, Event, KeyCode, KeyEvent, KeyModifiers},
        execute,
    },
};
use tokio::{sync::mpsc, time::timeout};

use super::{
    POLL,
    draw::draw,
    panes::{Pane, Text},
};
use crate::{
    context::{HostContext, Watcher},
    error::{Doing, Error, Result},
    records::{self, Progress, Row},
    run,
};

/// How long news stands in place of the keys.
const TOLD: Duration = Duration::from_secs(8);

/// All that is shown but does not come from the log.
#[derive(Default)]
pub struct View {
    pub rows: Vec<Row>,
    pub selected: usize,
    /// Until the user picks a task, the selection follows the work.
    is_picked: bool,
    pub pane: Pane,
    /// The pane's text, and for which width. Absent when it must be made anew.
    pub text: Option<(u16, Text)>,
    /// In lines, from where the pane opens.
    pub scroll: usize,
    pub page: usize,
    pub mode: Mode,
    pub doubts: usize,
}

#[derive(Default)]
pub enum Mode {
    #[default]
    Looking,
    /// Typing a steer. The task is fixed, though the work moves on.
    Steering {
        task: Option<String>,
        text: String,
    },
    ConfirmingStop,
    /// How an action went, and since when that is shown.
    Told(String, Instant),
}

enum Action {
    Leave,
    Steer { task: Option<String>, text: String },
    Stop,
}

pub async fn show(host: &HostContext, watcher: &mut Watcher) -> Result<()> {
    // Its drop would panic if the terminal is gone.
    let mut terminal = ManuallyDrop::new(ratatui::try_init().doing("take the terminal")?);
    // Pasted text must not be taken for keys.
    _ = execute!(io::stdout(), event::EnableBracketedPaste);
    let shown = go_on(host, watcher, &mut terminal).await;
    _ = execute!(io::stdout(), event::DisableBracketedPaste);
    _ = (terminal.show_cursor(), ratatui::try_restore());
    shown
}

async fn go_on(
    host: &HostContext,
    watcher: &mut Watcher,
    terminal: &mut DefaultTerminal,
) -> Result<()> {
    let (mut view, mut events, id) = (View::default(), terminal_events(), &watcher.id.clone());
    let mut errand: Option<LocalBoxFuture<Result<String>>> = None;
    while !host.env.interrupt.is_cancelled() {
        if watcher.catch_up(|_, _| Ok(()))? {
            view.refresh(watcher);
        }
        if let Some(done) = errand.as_mut().and_then(FutureExt::now_or_never) {
            let failure = |error: Error| format!("{error}; {}", error.fix().unwrap_or("try again"));
            (errand, view.mode) = (None, Mode::Told(done.unwrap_or_else(failure), Instant::now()));
        }
        if matches!(view.mode, Mode::Told(_, since) if errand.is_none() && since.elapsed() > TOLD) {
            view.mode = Mode::Looking;
        }
        if events.is_empty() {
            terminal.draw(|frame| draw(frame, host, watcher, &mut view)).doing("draw")?;
        }
        let Ok(event) = timeout(POLL, events.recv()).await else { continue };
        let event = event.ok_or("it is closed").doing("read the terminal")?;
        errand = Some(match view.hear(event, errand.is_some()) {
            None => continue,
            Some(Action::Leave) => return Ok(()),
            Some(Action::Steer { task, text }) => {
                async move { Ok(run::steer(host, id, task, &text).await?.to_string()) }
                    .boxed_local()
            }
            Some(Action::Stop) => {
                let said = format!("Stopped. `triumvir resume {id}` goes on.");
                async move { run::stop(host, id).await.map(|_| said) }.boxed_local()
            }
        });
    }
    Ok(())
}

/// From a thread of their own, since crossterm never returns from a terminal that has hung up.
fn terminal_events() -> mpsc::Receiver<Event> {
    let (sender, events) = mpsc::channel(256);
    thread::spawn(move || while event::read().is_ok_and(|it| sender.blocking_send(it).is_ok()) {});
    events
}

impl View {
    fn refresh(&mut self, watcher: &Watcher) {
        let state = &watcher.teller.state;
        (self.rows, self.doubts) = (records::rows(state), records::doubts(state).len());
        let first = |wanted| self.rows.iter().position(|row| row.progress == wanted);
        let at_work = first(Progress::UnderWay).or(first(Progress::Stopped));
        let wanted = at_work.filter(|_| !self.is_picked).unwrap_or(self.selected);
        (self.selected, self.text) = (wanted.min(self.rows.len().saturating_sub(1)), None);
    }

    /// While it `is_busy` with one action, it takes no other.
    fn hear(&mut self, event: Event, is_busy: bool) -> Option<Action> {
        let KeyEvent { code, modifiers, .. } = match (event, &mut self.mode) {
            (Event::Paste(more), Mode::Steering { text, .. }) => {
                text.push_str(&more.replace('\r', "\n"));
                return None;
            }
            (event, _) => event.as_key_press_event()?,
        };
        let is_control = modifiers.contains(KeyModifiers::CONTROL);
        match (std::mem::take(&mut self.mode), code) {
            (Mode::Steering { .. }, KeyCode::Esc) => {}
            (Mode::Steering { .. }, KeyCode::Char('c')) if is_control => {}
            (Mode::Steering { task, text }, KeyCode::Enter) => {
                self.mode = Mode::Told("Steering…".into(), Instant::now());
                return Some(Action::Steer { task, text });
            }
            (Mode::Steering { task, mut text }, code) => {
                match code {
                    KeyCode::Char('u') if is_control => text.clear(),
                    KeyCode::Char(letter) if !is_control => text.push(letter),
                    KeyCode::Backspace => drop(text.pop()),
                    _ => {}
                }
                self.mode = Mode::Steering { task, text };
            }
            (Mode::ConfirmingStop, KeyCode::Char('y' | 'Y')) => {
                self.mode = Mode::Told("Stopping…".into(), Instant::now());
                return Some(Action::Stop);
            }
            (Mode::ConfirmingStop, _) => {}
            (_, KeyCode::Char('c')) if is_control => return Some(Action::Leave),
            (_, KeyCode::Char('q') | KeyCode::Esc) => return Some(Action::Leave),
            (_, KeyCode::Char('s')) if !is_busy => {
                let picked = self
                    .rows
                    .get(self.selected)
                    .filter(|row| self.is_picked && row.progress != Progress::Finished);
                self.mode =
                    Mode::Steering { task: picked.map(|row| row.id.clone()), text: String::new() };
            }
            (_, KeyCode::Char('x')) if !is_busy => self.mode = Mode::ConfirmingStop,
            (_, code) => self.look(code),
        }
        None
    }

    fn look(&mut self, key: KeyCode) {
        let (last, half) = (self.rows.len().saturating_sub(1), self.page.div_ceil(2));
        match key {
            KeyCode::Up | KeyCode::Char('k') => {
                (self.selected, self.is_picked) = (self.selected.saturating_sub(1), true)
            }
            KeyCode::Down | KeyCode::Char('j') => {
                (self.selected, self.is_picked) = (last.min(self.selected + 1), true)
            }
            KeyCode::Right | KeyCode::Tab | KeyCode::Char('l') => self.pane = self.pane.after(1),
            KeyCode::Left | KeyCode::BackTab | KeyCode::Char('h') => {
                self.pane = self.pane.after(Pane::ALL.len() - 1)
            }
            KeyCode::PageUp | KeyCode::PageDown => {
                let is_away = (key == KeyCode::PageUp) == self.pane.opens_at_its_end();
                self.scroll =
                    if is_away { self.scroll + half } else { self.scroll.saturating_sub(half) };
                return;
            }
            _ => return,
        }
        (self.scroll, self.text) = (0, None);
    }
}
