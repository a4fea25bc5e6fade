mod adoption;
mod crashes;
mod data;
mod operating;
mod receipts;
mod rollouts;
mod rules;
mod settling;
